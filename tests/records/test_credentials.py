"""What looks like a credential, and what does not. Every one here is made up."""

import json
import shlex
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_secrets import AWS, COMMIT, GITHUB, HF, PEM, RANDOM

from fairstep.records.privacy.credentials import credentials_in
from fairstep.records.privacy.scrub import Scrubber


def scrubbed(text, file_name="", known=()):
    return Scrubber({}, known).text(text, file_name)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PGPASSWORD", "swordfish"),
        ("DB_PASS", "pw1"),
        ("DB_PASS", "20240229"),
        ("MYSQL_PWD", "swordfish"),
        ("REDISCLI_AUTH", "swordfish"),
        ("SSHPASS", "swordfish"),
        ("password", "two words"),
        ("password", 123456),
        ("dbPassword", 'it\'s "quoted"'),
        ("WANDB_API_KEY", COMMIT),
        ("WANDB_KEY", COMMIT),
        ("apikey", "swordfish"),
        ("AWS_SECRET_ACCESS_KEY", f"{RANDOM}/+ab"),
        ("AWS_ACCESS_KEY_ID", "madeupkeyid"),
        ("AZURE_STORAGE_KEY", f"{RANDOM}=="),
        ("client_secret", "swordfish"),
        ("token", "swordfish"),
        ("hub_token", "sword'fish"),
        ("use_auth_token", "swordfish"),
        ("HF_TOKEN_2", "swordfish"),
        ("WANDBTOKEN", "swordfish"),
        ("GITHUB_PAT", "swordfish"),
        ("DB_CREDS", "me:swordfish"),
        ("Authorization", "Bearer swordfish"),
        ("REDISPASS", "swordfish"),
        ("DB_PASS_PROD", "pw1"),
        ("secretkey", "swordfish"),
        ("PASSWORD", "$word1fish"),
        ("API_KEYS", RANDOM),
        ("VAULT_SECRET_ID", RANDOM),
        ("INPUT_TOKEN", RANDOM),
        ("JWT", RANDOM),
        ("note", f"gsk_{RANDOM}"),
        ("note", HF),
        ("note", GITHUB),
        ("note", AWS),
        ("note", f"sk-proj-{RANDOM}"),
        ("note", f"xoxb-123456789-{RANDOM}"),
        ("note", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("note", PEM),
    ],
)
def test_a_setting_is_known_by_its_name_or_its_value(name, value):
    assert credentials_in({name: value}) == [str(value)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("tokenizer", "bert-base-uncased"),
        ("TOKENIZER", "sentencepiece"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("tokenizer_name", "meta-llama/Llama-3.1-8B-Instruct"),
        ("max_tokens", 100_000_000),
        ("MAX_TOKENS", "100000000"),
        ("tokens_per_batch", 524288),
        ("pad_token", "[PAD]"),
        ("eos_token", "<|endoftext|>"),
        ("eos_token_id", 50256),
        ("token_mixer", "attention"),
        ("TOKEN_MIXER", "attention"),
        ("token_dropout", 0.1),
        ("key", "input_ids"),
        ("key_dim", 64),
        ("SORT_KEY", "sequence_length"),
        ("KEY_VALUE_CACHE", "quantized"),
        ("num_key_value_heads", 8),
        ("forward_pass", "fused"),
        ("passes", 3),
        ("bypass", "residual"),
        ("multipass", "fused"),
        ("compass", "north"),
        ("TOKEN_ERROR_TYPE", "IdTokenInvalidContentType"),
        ("tokenizer_revision", COMMIT),
        ("source", "git:main@{1}"),
        ("model", "hf-hub:resnet50@v1.2"),
        ("contact", "mailto:me@lab.example"),
        ("PASSWORD", "$DB_PASS"),
        ("author", "Ada Lovelace"),
        ("use_auth_token", True),
        ("revision", COMMIT),
        ("sha256", COMMIT + COMMIT[:24]),
        ("run_id", "123e4567-e89b-12d3-a456-426614174000"),
        ("model", "hf_hub:timm/resnet50.a1_in1k"),
        ("model", "sk-learn-gradient-boosting-baseline"),
        ("PASSWORD_FILE", "/run/secrets/db"),
        ("HF_TOKEN_PATH", "/data/hf/token"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/service.json"),
        ("data", "/data/secret/token/train.bin"),
        ("HTTPS_PROXY", "http://proxy.example:3128"),
        ("repository", "ssh://git@code.example:22/team/model.git"),
        ("repository", f"https://code.example:8443/team/model@{COMMIT}"),
        ("image", f"registry.example:5000/torch@sha256:{COMMIT}{COMMIT[:24]}"),
        ("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:128,expandable_segments:True"),
        ("GLIBC_TUNABLES", "glibc.malloc.mmap_threshold=1073741824:glibc.malloc.top_pad=1"),
    ],
)
def test_an_ordinary_setting_stays(name, value):
    assert Scrubber({}, []).data({"params": {name: value}}) == {"params": {name: value}}


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("http://me:{}@proxy.example:3128", "swordfish"),
        ("http://me:{}@10.0.0.1:3128", "p@ss/w0rd!"),
        ("http://me:{}@proxy.example:3128", "123456"),
        ("http://me%40corp.example:{}@proxy.example", "sword%27fish"),
        ("http://me@corp.example:{}@proxy.example", "sword'fish"),
        ("me:{}@proxy.example:3128", "swordfish"),
        ("me:{}@proxy.example", "swordfish"),
        ("me:{}@10.0.0.1", "swordfish"),
        ("https://{}:@code.example/team/model.git", RANDOM),
        ("https://data.example/x?api_key={}", "sword"),
        ("machine data.example login me password {}", "swordfish"),
        ("# sshpass -p {} ssh lab", "swordfish"),
        ("mysql -u me -p{} rows", "swordfish"),
        ("# password for the database: {}", "swordfish"),
        ('# the password is "{}"', "two words"),
        ("redis://:{}@cache.example", "swordfish"),
        ("https://{}@code.example/team/model.git", RANDOM),
        ("https://data.example/x?token={}&part=1", "swordfish"),
        ("https://data.example/x?sv=1&sig={}", RANDOM),
        ("https://data.example/x?X-Amz-Signature={}&part=1", COMMIT),
        ("host=db user=me password={} sslmode=require", "swordfish"),
        ("Server=db;Uid=me;Pwd={};Port=1", "swordfish"),
        ("AccountName=me;AccountKey={};Suffix=x", f"{RANDOM}=="),
        ("-Dhttp.proxyPassword={} -Xmx1g", "swordfish"),
        ("train.py --password {} --steps 5", "swordfish"),
        ("train.py --hub-token={} --steps 5", "swordfish"),
        ("curl -u me:{} data.example", "swordfish"),
        ("Authorization: Bearer {}", RANDOM),
        ('{{"api_key": "{}", "steps": 5}}', "swordfish"),
        ("{{'DB_PASS': '{}', 'HOME': '/x'}}", "swordfish"),
        ("# export PGPASSWORD={}", "swordfish"),
        ("# vars: {{DB_PASS: {}, A: b}}", "swordfish"),
        ("# DB_PASS: {}", "sword'fish"),
        ('# DB_PASS: "{}"', "it's two words"),
        ("# DB_PASS: '{}'", "it''s two words''"),
        ("# password: {}", "correct horse battery staple"),
        ("# the password is {}", "hunter2"),
        ("# the password is {}", "swordfish"),
        ("# old password was {}, do not use", "hunter22"),
        ("# the old token, {}, has expired", HF),
        ("# token for the hub: {}", RANDOM),
        ("# wandb key {}", COMMIT),
        ("# wandb login {}", COMMIT),
        ("OSError: 401 for {}.", GITHUB),
    ],
)
def test_only_the_credential_is_taken_out_of_a_text(around, secret):
    assert scrubbed(around.format(secret)) == around.format("<secret 1>")


@pytest.mark.parametrize(
    "text",
    [
        "# the first pass is slow, and each token is 2 bytes",
        "# the password is required, and the token is optional",
        "# key: the loss must match",
        "# secrets: [HF_TOKEN, DB_PASS]",
        "# export HF_TOKEN=... first",
        f"# as of commit {COMMIT}",
        f"# the key change is in commit {COMMIT}",
        "# pw conv1x1, then dw",
        "# the login needs password authentication",
        "KeyError: 'input_ids'",
        "step 10: 5120 tokens, ms per token: 0.25",
        "    model = load(name, token=os.environ['HF_TOKEN'])",
        "    return attend(query=q, key=k1, value=v)",
    ],
)
def test_prose_and_tracebacks_stay(text):
    assert scrubbed(text) == text


def test_the_name_of_a_mapping_tells_of_its_values():
    given = {"credentials": {"user": "admin", "lab": "swordfish"}, "token": {"value": "hunter22", "mixer": "mean"}}
    assert credentials_in(given) == ["swordfish", "hunter22"]


def test_code_loses_its_literals_and_keeps_its_names():
    code = 'PASSWORD = "{}"\ntoken = tokens[i]\nlogin(token=token, password=given)\nrow = batch["key"]\n'
    assert scrubbed(code.format("swordfish"), "model.py") == code.format("<secret 1>")


def test_two_values_stay_two_and_one_stays_one():
    arms = [{"vars": {"DB_PASS": value}} for value in ("a", "b", "a")]
    shown = [arm["vars"]["DB_PASS"] for arm in Scrubber({}, []).data(arms)]
    assert shown == ["<secret 1>", "<secret 2>", "<secret 1>"]


def test_a_password_that_is_also_a_word_of_the_format_leaves_the_record_whole():
    record = {"task": "train", "status": "failed", "reason": "bad password train for the training"}
    assert Scrubber({}, ["train", "failed"]).data(record) == record | {
        "reason": "bad password <secret 1> for the training"
    }


def test_a_long_secret_of_letters_alone_is_taken_out_of_a_name_too():
    assert Scrubber({}, ["correcthorsebattery"]).data({"unit": "correcthorsebattery"}) == {"unit": "<secret 1>"}


@given(
    st.text(string.printable + "é€", max_size=12),
    st.sampled_from([str, repr, json.dumps, shlex.quote, quote, lambda value: json.dumps(repr(value))]),
)
def test_a_known_secret_is_found_however_it_is_printed(middle, spelt):
    secret = f"Xq7Zk{middle}Wv9Jy"
    shown = scrubbed(f"got {spelt(secret)} here", known=[secret])
    assert "Xq7Zk" not in shown
    assert "Wv9Jy" not in shown


@given(st.lists(st.sampled_from([*" =:\"'\n@#,", "://", "password", "TOKEN", "--key", "hunter22", HF]), max_size=12))
def test_no_token_is_left_in_any_text(parts):
    assert HF not in scrubbed(" ".join(parts))
