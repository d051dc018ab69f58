"""byre as the agent's terminal: the emulator, what is cut from the stream, repaints and keys.

Each terminal run has an emulator in the daemon, which keeps the screen and answers the program's queries whether or not
anyone is attached. A new viewer gets a repaint, and then the program's own bytes. Viewers get only the sequences that
byre knows (`routes`), so that an unknown query cannot come back as typing.

    Text, styles, cursor movement, input modes, colours, progress       viewers and the emulator
    Links, clipboard writes, notifications, prompt marks                viewers only
    Queries and titles                                                  the emulator only
    Status and resume reports                                           read as evidence of the state
    Clipboard reads, images, window operations, C1 controls, the rest   nowhere

Guards:

- Links never reach the emulator, since a resize after one can crash the library. Image storage is off, since it can
  hold hundreds of megabytes.
- A few bytes can ask for much work. So repeat counts stop at 1,000, and output is fed in slices of about 45 ms at
  worst. A stream of nothing but full resets can take 300 ms a slice.
- A CSI over 256 bytes, or a string over 8 MiB, is discarded. A clipboard write of just under 6 MiB still fits.
- A snapshot is decoded before it is trusted, and has a plain repaint beside it. Encoding can fail after a resize splits
  a wide character. A repaint then lacks the saved cursor and the screen behind the alternate one.
- A paste loses every control character but tab and newline, so that it cannot end itself and go on as keys.

Limits: scrollback is counted in bytes, so it holds somewhat more than `scrollback` lines, or fewer if each has a new
colour. In a repainted scrollback, skipped cells take the style of the text before them. A cell is reported as a pixel,
and the colours as dark until there has been a driver.
"""
