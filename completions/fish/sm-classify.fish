complete -c sm-classify -l now -d 'Read words such as "resets 3am" as of this time, in the zone of TZ unless they name one' -r
complete -c sm-classify -l report -d 'Print a markdown report for people instead'
complete -c sm-classify -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-classify -s V -l version -d 'Print version'
