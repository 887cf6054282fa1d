"""What other programs did to a measurement. Only the kernel's accounting is asked, and never a step's time."""
