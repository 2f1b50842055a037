description: One persona answers a question, and another tests the answer. No file is changed.
steps:
  - id: research
    read_only: true
    instructions: >-
      Find out what the task asks. Your reply is the report, so make it whole: the answer first, then the
      evidence with its sources, then what is still uncertain. After a critique, give the whole report again.
    visits: 3
  - id: critique
    persona: another
    read_only: true
    instructions: >-
      Test the report. Check its claims against their sources, and look for what it missed. Ask for a revision
      only if a conclusion is wrong or unsupported, and say which and why.
    revise: research
