complete -c sm-check -l skip -d 'Switch off this rule' -r -f -a "tests_weakened\t''
conflict_markers\t''
secret_committed\t''"
complete -c sm-check -l tests -d 'Take these files or directories for tests, besides the usual ones. The glob starts at the top of the repository' -r
complete -c sm-check -l signs -d 'Also report, as tests_weakened, signs that the source was written for the tests'
complete -c sm-check -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-check -s V -l version -d 'Print version'
