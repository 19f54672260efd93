name: stockroom
supervisor:
  instructions: The clerk looks up stock. Delegate one subtask to the clerk, then finish with its answer.
workers:
  clerk:
    description: Looks up how many of an item are in stock.
    instructions: You look up stock with your tool, then say the number in one sentence.
    tools: [stock.py:count_stock]
limits: {rounds: 2, subtasks: 4, steps: 4}
