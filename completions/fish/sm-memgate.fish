complete -c sm-memgate -l available-mb -d 'The memory that is free [default: the lower of MemAvailable and the room in our cgroup]' -r
complete -c sm-memgate -l running -d 'How many jobs are running [default: counted]' -r
complete -c sm-memgate -l consumed-mb -d 'The memory that the running jobs hold together [default: measured]' -r
complete -c sm-memgate -l reserve-mb -d 'The memory to leave to everything else [default: machine.reserve_mb]' -r
complete -c sm-memgate -l job-mb -d 'The memory to allow for each job [default: machine.job_mb]' -r
complete -c sm-memgate -l max-load-per-core -d 'The load above which no job joins a running one; 0 turns this off [default: machine.max_load_per_core]' -r
complete -c sm-memgate -l explain -d 'Also print the pending rows that must wait, each with its `hold`'
complete -c sm-memgate -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-memgate -s V -l version -d 'Print version'
