// Package lab starts real servers and the built binary on loopback, for tests, the demo and the benchmarks.
// It links nothing from Kubernetes; the API server is in package cluster.
package lab

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// T is the part of testing.TB that the lab needs. Programs that are not tests get one from Run.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Main runs a package's tests and then stops what they shared. Call it from TestMain.
func Main(m *testing.M) {
	process.managed = true
	code := m.Run()
	process.close(code != 0)
	os.Exit(code)
}

// Run gives a T to a program that is not a test, cleans up after it (also on an interrupt) and returns its exit code.
func Run(program func(T)) int {
	process.managed = true
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	done := make(chan error, 1)
	go func() { done <- attempt(func() { program(process) }) }()
	select {
	case <-interrupt:
		process.close(false)
		return 130
	case err := <-done:
		process.close(err != nil)
		if err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			return 1
		}
		return 0
	}
}

// Shared returns a function that starts something on first use and keeps it until Main or Run ends.
func Shared[V any](start func(T) V) func(T) V {
	once := sync.OnceValues(func() (v V, err error) {
		err = attempt(func() { v = start(process) })
		return v, err
	})
	return func(t T) V {
		t.Helper()
		if !process.managed {
			t.Fatalf("nothing would clean up: add func TestMain(m *testing.M) { lab.Main(m) } to this package")
		}
		v, err := once()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return v
	}
}

// scope is a T that lives as long as the process.
type scope struct {
	managed bool // Main or Run will call close

	mu       sync.Mutex
	failed   bool
	cleanups []func()
}

var process = &scope{}

// fatal carries a scope's Fatalf up to attempt.
type fatal struct{ error }

func attempt(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case fatal:
			err = r.error
		default:
			panic(r)
		}
	}()
	f()
	return nil
}

func (*scope) Helper() {}

func (*scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (*scope) Fatalf(format string, args ...any) { panic(fatal{fmt.Errorf(format, args...)}) }

func (s *scope) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "signpost-lab-")
	Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *scope) close(failed bool) {
	s.mu.Lock()
	cleanups := s.cleanups
	s.failed, s.cleanups = failed, nil
	s.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		if err := attempt(f); err != nil {
			s.Logf("cleaning up: %v", err)
		}
	}
}

// Must fails t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
