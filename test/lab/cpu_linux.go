package lab

import (
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime is the user and system time of all of the process's threads, to the nanosecond.
func (p *Process) CPUTime(t T) time.Duration {
	const schedulerClock = 2 // the clock's id is made as clock_getcpuclockid(3) makes it
	var now unix.Timespec
	Must(t, unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &now))
	return time.Duration(now.Nano())
}
