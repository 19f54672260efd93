name: dev-team
import: [agents]
supervisor:
  instructions: |
    Split a change along the app's parts. Put the interfaces between them in every instruction, so
    that backend, api, frontend and tests can work at once, and give each its acceptance criteria.
    Have review come after them all. Redo what it rejects.
  check: [python, -m, unittest, --buffer]
workers:
  # These add to the agents of the same names.
  backend: {check: [python, -c, "import auth"]}
  api: {check: [python, -c, "import api"]}
limits: {rounds: 5}
