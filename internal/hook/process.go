package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// killDelay is the time from SIGTERM to SIGKILL, and how long the children
	// of a hook that has exited may keep its output open.
	killDelay = 2 * time.Second
	// maxOutputBytes bounds each of the two streams of a run.
	maxOutputBytes = 1 << 20
	maxOutputLines = 10_000
	maxLineBytes   = 8 << 10
)

// process is one start of a hook's file.
type process struct {
	path string
	args []string
	env  []string
	// timeout is zero for no limit.
	timeout time.Duration
	log     *slog.Logger
	// jsonOutput logs the fields of lines that are JSON objects, in place of the line's text.
	jsonOutput bool
	// stdout, if set, takes standard output in place of the log.
	stdout io.Writer
}

// run returns when the process has ended. A timeout or a cancelled ctx kills its whole process group.
func (p process) run(ctx context.Context) error {
	limited := ctx
	if p.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, p.timeout)
		defer cancel()
	}
	stdout := &lineLog{log: p.log.With("output", "stdout"), parseJSON: p.jsonOutput}
	stderr := &lineLog{log: p.log.With("output", "stderr"), parseJSON: p.jsonOutput}
	cmd := exec.CommandContext(limited, p.path, p.args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = filepath.Dir(p.path), p.env, stdout, stderr
	if p.stdout != nil {
		cmd.Stdout = p.stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = killDelay
	if err := cmd.Start(); errors.Is(err, syscall.ENOEXEC) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; check that its first line is #! and an installed interpreter, with no carriage return", err)
	} else if err != nil {
		return err
	}
	err := cmd.Wait()
	if err != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if nothing is left
	}
	stdout.flush()
	stderr.flush()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrWaitDelay):
		p.log.Warn("ended the processes that the hook left behind, because they kept its output open; redirect their output to let them live")
		return nil
	case limited.Err() != nil:
		return fmt.Errorf("timed out after %s and was killed with all its processes; see --hook-timeout", p.timeout)
	case stderr.last != "":
		return fmt.Errorf("%w: %.500s", err, stderr.last)
	}
	return err
}
