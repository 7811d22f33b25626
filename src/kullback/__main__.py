from kullback.cli import main

main()
