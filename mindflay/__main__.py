from mindflay.cli.app import main

main()
