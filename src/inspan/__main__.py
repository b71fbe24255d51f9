from inspan.cli import main

main()
