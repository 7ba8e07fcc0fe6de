from tickwise.cli.main import main

main()
