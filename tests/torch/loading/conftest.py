# torchrun runs these as scripts. Looking for doctests would import them without their folder.
collect_ignore_glob = ["*_checks.py", "*_job.py"]
