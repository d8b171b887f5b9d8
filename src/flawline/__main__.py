from flawline.cli import main

main()
