from chordal.cli import main

main()
