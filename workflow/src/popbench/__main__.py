import sys

from popbench.cli import main

sys.exit(main())
