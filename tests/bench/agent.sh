# shellcheck shell=sh
# shellcheck disable=SC2154
# The agent of the teams in teams.rs. `has TEXT` says whether its prompt holds TEXT.
has '<th-background>' && echo '{}' && exit
has 'Not done yet' && echo 42 > answer
echo 'I changed the answer and ran the checks.'
echo 'TH: done'
