"""Credentials in their real shapes. None of them is one."""

# In parts, so that no scanner takes this file for a leak.
RANDOM = "Zq8xW2madeUp7Lk4Nv9Tb3Rc6Yd1Hs5Gf0Ja"
HF, GITHUB, AWS = f"hf_{RANDOM[:34]}", f"ghp_{RANDOM}", "AKIA" + RANDOM[:16].upper()
COMMIT = "3f786850e387550fdab836ed7e6dc881de23001b"
PEM = f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{RANDOM}\n{RANDOM[::-1]}\n-----END RSA PRIVATE KEY-----"
