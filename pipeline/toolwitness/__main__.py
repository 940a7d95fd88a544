from toolwitness.cli import main

main()
