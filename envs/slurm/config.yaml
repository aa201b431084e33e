# popbench run CONFIG --profile envs/slurm
# Every rule states its own threads, mem_mb and runtime. The working directory and the Python
# environment must be on a file system that the nodes share.
executor: slurm
jobs: 200
latency-wait: 60
rerun-incomplete: true
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
