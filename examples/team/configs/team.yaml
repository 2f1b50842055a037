project: work
slack: false

# The defaults:
# land: branch             # branch | merge | {run: "gh pr create --fill"}
# limits:
#   jobs: 2                # tasks at once
#   turns: 10              # per task
#   turn_time: 30m
#   silence: 10m
#   task_usd: 20           # as the vendor reports it, under a subscription too
#   day_usd: 100           # reaching it pauses the queue until midnight
#   task_tokens: 5000000   # for vendors that report no price
#   day_tokens: 25000000
notify: {command: cat >> notices.log}
