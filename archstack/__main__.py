from archstack.cli.main import main

main()
