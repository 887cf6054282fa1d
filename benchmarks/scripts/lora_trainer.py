"""Fine-tunes distilgpt2 with LoRA through Hugging Face's Trainer. It knows nothing of Fairstep."""

import argparse
from pydoc_data.topics import topics

from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

parser = argparse.ArgumentParser()
parser.add_argument("--out", default="trained")
parser.add_argument("--rank", type=int, default=8)
given = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
tokens = [token for text in topics.values() for token in tokenizer(text[:2000]).input_ids]
rows = [{"input_ids": tokens[at : at + 32], "labels": tokens[at : at + 32]} for at in range(0, len(tokens) - 32, 32)]

model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", r=given.rank, fan_in_fan_out=True))
arguments = TrainingArguments(
    given.out,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    num_train_epochs=10,
    eval_strategy="steps",
    eval_steps=15,
    save_steps=15,
    save_total_limit=1,
    use_cpu=True,
)
Trainer(model, arguments, train_dataset=rows[8:], eval_dataset=rows[:8]).train()
