from pinose.cli import main

main()
