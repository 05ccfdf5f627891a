from fluksio.cli import main

raise SystemExit(main())
