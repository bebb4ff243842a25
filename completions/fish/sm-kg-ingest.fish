complete -c sm-kg-ingest -l log -d 'The log to read' -r -F
complete -c sm-kg-ingest -l extractor -d 'What finds the names [default: kg.extractor in the config]' -r -f -a "claude\t'A small model, through Claude Code'
lexical\t'No model: identifiers, paths, names and repeated phrases'"
complete -c sm-kg-ingest -l all -d 'Go on to the end, past 8 MiB of log and 30 model calls'
complete -c sm-kg-ingest -l retry-quarantined -d 'First try again the batches that the model refused or answered badly'
complete -c sm-kg-ingest -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-kg-ingest -s V -l version -d 'Print version'
