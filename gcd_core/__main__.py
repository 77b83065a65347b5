from gcd_core.cli import main

raise SystemExit(main())
