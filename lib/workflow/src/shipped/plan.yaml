description: A persona turns a goal into tasks.
steps:
  - id: plan
    read_only: true
    yields: plan
    instructions: |
      Do not do this task: plan it. Study the project, then split the goal into tasks that each fit one sitting,
      in the order in which to do them. Each starts from the work of the one before, with a fresh context, so
      its brief must stand alone. Give each at least one check: a shell command, run with no network in the
      project's folder, that fails now and passes once the task is done. Checks keep running for all later tasks.
      Put the list, of 100 tasks at most, in one fenced block before your last line:

      ```json
      [{"title": "…", "brief": "…", "checks": ["…"]}]
      ```
