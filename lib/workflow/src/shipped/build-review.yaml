description: One persona builds, and another reviews until it approves.
steps:
  - id: build
    instructions: >-
      Do the task, with tests. If a review has asked for changes, deal with each point, or say why it is wrong.
    visits: 4
  - id: review
    persona: another
    read_only: true
    instructions: >-
      Review the work against the task. Read the diff, run the tests, and try what a user would try. Ask for
      a revision only for a fault or for something that the task asks for and is missing, and name each with
      its file. Do not ask for one over taste.
    revise: build
