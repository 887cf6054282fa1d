# The real gcloud is never run. Its table of commands and flags is read, for the stand-in to hold Fairstep to.
# Its lock is cut down to that one package.
dependencies:
  - google-cloud-sdk
