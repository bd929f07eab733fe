package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command describes a program to run.
type Command struct {
	Name  string // an absolute path, or a name for Tool
	Args  []string
	Env   []string // KEY=value; the program inherits only PATH, and gets an empty HOME
	Dir   string
	Stdin string
	// Quiet leaves a server's output out of a failed test's, unless the server has ended.
	Quiet bool
}

// Process is a running program. It is killed when its T ends, and its output is printed if that failed.
type Process struct {
	command        Command
	home           string
	stdout, stderr string // files; the same one for a server

	mu      sync.Mutex
	current *run
}

// run is one life of a Process.
type run struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts a server and returns at once.
func Start(t T, c Command) *Process {
	t.Helper()
	p := newProcess(t, c, "log", "log")
	t.Cleanup(func() {
		if t.Failed() && (!c.Quiet || !p.Running()) {
			t.Logf("--- output of %s\n%s", p, tail(p.Logs(), 60))
		}
	})
	p.start(t)
	return p
}

// Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Exec runs a program to its end. An exit code other than zero does not fail t.
func Exec(t T, c Command) Result {
	t.Helper()
	p := newProcess(t, c, "stdout", "stderr")
	p.start(t)
	code := p.Wait(t)
	return Result{Stdout: ReadFile(t, p.stdout), Stderr: ReadFile(t, p.stderr), Code: code}
}

// Output runs a program that must succeed, and returns its standard output.
func Output(t T, c Command) string {
	t.Helper()
	r := Exec(t, c)
	if r.Code != 0 {
		t.Fatalf("%s %s: exit code %d\n%s%s", c.Name, strings.Join(c.Args, " "), r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

func newProcess(t T, c Command, stdout, stderr string) *Process {
	t.Helper()
	c.Name = Tool(t, c.Name)
	home := t.TempDir()
	p := &Process{command: c, home: home, stdout: filepath.Join(home, stdout), stderr: filepath.Join(home, stderr)}
	t.Cleanup(p.Kill)
	return p
}

func (p *Process) start(t T) {
	t.Helper()
	open := func(path string) *os.File {
		f, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		Must(t, err)
		return f
	}
	stdout, stderr := open(p.stdout), open(p.stderr)
	defer stdout.Close()
	defer stderr.Close()

	cmd := exec.Command(p.command.Name, p.command.Args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home}, p.command.Env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.command.Dir, stdout, stderr, childAttributes()
	if p.command.Stdin != "" {
		cmd.Stdin = strings.NewReader(p.command.Stdin)
	}
	r := &run{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(r.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Wait reports the exit code
		}
	}()
	Must(t, <-started)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = r
}

func (p *Process) run() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

func (p *Process) String() string {
	return filepath.Base(p.command.Name) + " " + strings.Join(p.command.Args[:min(len(p.command.Args), 8)], " ")
}

// PID returns the process id.
func (p *Process) PID() int { return p.run().cmd.Process.Pid }

// Running reports whether the process has not yet ended.
func (p *Process) Running() bool {
	r := p.run()
	if r == nil {
		return false
	}
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// Logs returns all that the process has printed, restarts included.
func (p *Process) Logs() string {
	logs, _ := os.ReadFile(p.stderr) // the file exists from the start until its T ends
	return string(logs)
}

// Signal sends a signal, and does not wait for its effect.
func (p *Process) Signal(t T, signal os.Signal) {
	t.Helper()
	Must(t, p.run().cmd.Process.Signal(signal))
}

// Hang stops the process, and returns once it has stopped. SIGCONT lets it go on.
func (p *Process) Hang(t T) {
	t.Helper()
	p.Signal(t, syscall.SIGSTOP)
	p.Await(t, func() error {
		if stat := ReadFile(t, fmt.Sprintf("/proc/%d/stat", p.PID())); !strings.Contains(stat, ") T ") {
			return fmt.Errorf("it still runs: %s", stat)
		}
		return nil
	})
}

// Kill ends the process and its children as kill -9 does.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // fails only if it has just ended
		<-p.run().done
	}
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop(t T) int {
	t.Helper()
	_ = p.run().cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	return p.Wait(t)
}

// Wait waits for the process to end and returns its exit code.
func (p *Process) Wait(t T) int {
	t.Helper()
	r := p.run()
	select {
	case <-r.done:
	case <-time.After(Patience):
		t.Fatalf("%s did not end within %s\n%s", p, Patience, tail(p.Logs(), 20))
	}
	return r.cmd.ProcessState.ExitCode()
}

// Restart kills the process if it runs, and starts the same command again.
func (p *Process) Restart(t T) {
	t.Helper()
	p.Kill()
	p.start(t)
}

// Await is Eventually, but fails at once if the process ends.
func (p *Process) Await(t T, check func() error) {
	t.Helper()
	Eventually(t, func() error {
		t.Helper()
		running := p.Running()
		err := check()
		if err != nil && !running {
			t.Fatalf("%s has ended (%v)\n%s", p, err, tail(p.Logs(), 20))
		}
		return err
	})
}

// AwaitLog waits until the process has printed text.
func (p *Process) AwaitLog(t T, text string) {
	t.Helper()
	p.Await(t, func() error {
		if !strings.Contains(p.Logs(), text) {
			return fmt.Errorf("it has not printed %q", text)
		}
		return nil
	})
}

func tail(text string, n int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "")
}
