description: Build, then have the code and the behaviour reviewed side by side.
steps:
  - id: build
    instructions: Do the task, with tests. Deal with each point of an earlier review.
    done: [code, behaviour]
    visits: 3
  - id: code
    persona: scout
    instructions: Read the diff. Ask for a revision only for a fault, and name its file.
    revise: build
  - id: behaviour
    read_only: true
    instructions: Try it as a user would, with bad input too. Ask for a revision if it misbehaves.
    revise: build
