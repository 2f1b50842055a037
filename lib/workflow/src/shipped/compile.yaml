description: A persona turns a playbook into a graph, and another compares the two.
steps:
  - id: draft
    read_only: true
    yields: workflow
    visits: 4
    instructions: |
      Do not follow this playbook: translate it into a graph of steps, to be used for many tasks. Put the whole
      graph in one fenced block before your last line:

      ```yaml
      steps:                     # the first is the start
        - id: build
          persona: NAME          # leave it out for the task's own; `another` is any second persona
          instructions: …        # all that the playbook says about this step
          checks: [COMMAND]      # optional, and only commands that the playbook gives
          done: review           # a step, `end`, or a list of read-only steps that run side by side
          visits: 3              # each cycle needs this cap on one of its steps
          time: 1h               # optional
        - id: review
          instructions: …
          read_only: true        # for a step that changes no file
          done: end
          revise: build          # optional; so is `blocked`, which by default goes to the operator
      ```
  - id: critique
    persona: another
    read_only: true
    revise: draft
    instructions: >-
      Do not follow this playbook: compare it with the graph that was drafted from it. Code has already checked
      the graph's form. Ask for a revision if a step, a role, an order, a condition or a limit of the playbook is
      missing or changed, or if the graph runs a command that the playbook does not give.
