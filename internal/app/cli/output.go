package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/status/render"
)

// exitStatus is an error that only sets the exit code. The command has already printed what it found.
type exitStatus int

const (
	foundChanges  exitStatus = 2
	foundProblems exitStatus = 3
)

func (exitStatus) Error() string   { return "" }
func (f exitStatus) ExitCode() int { return int(f) }

func addOutputFlag(fs *pflag.FlagSet, format *render.Format) {
	*format = "text"
	fs.VarP(format, "output", "o", "output format: text, json or yaml")
}

// showProgress shows the elapsed time on a terminal, from the first second until done is called.
func showProgress(cmd *cobra.Command, what string) (done func()) {
	out, began := cmd.ErrOrStderr(), time.Now()
	if !render.IsTerminal(out) {
		return func() {}
	}
	stop := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-stop:
				fmt.Fprint(out, "\r\x1b[K")
				return
			case <-time.After(time.Second):
				fmt.Fprintf(out, "\r%s… %s", what, time.Since(began).Round(time.Second))
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stop)
		wg.Wait()
	})
}
