from cytolake.cli import main

main()
