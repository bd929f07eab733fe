package lab

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// PodAddress is the one address of an Isolated package that is not loopback, for endpoints, which refuse that.
const PodAddress = "198.51.100.1"

// Isolated is Main inside a new network namespace, where tests may take PodAddress and ports such as 53 and 80.
func Isolated(m *testing.M) {
	const inside = "LAB_ISOLATED"
	if os.Getenv(inside) != "" {
		Main(m)
	}
	flag.Parse()
	code := 0
	failure := Run(func(t T) {
		script := `"$0" link set lo up && "$0" address add ` + PodAddress + `/32 dev lo && exec "$@"`
		args := []string{"--net", "sh", "-c", script, Tool(t, "ip")}
		if os.Getuid() != 0 {
			args = append([]string{"--map-root-user"}, args...)
		}
		cmd := exec.Command(Tool(t, "unshare"), append(args, os.Args...)...)
		// The binary is built out here, where modules can be fetched.
		cmd.Env = append(os.Environ(), inside+"=1", "LAB_SIGNPOST="+Binary(t))
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, childAttributes()
		runtime.LockOSThread() // the child dies with the thread that started it
		err := cmd.Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			code, err = max(exit.ExitCode(), 1), nil
		}
		Must(t, err)
	})
	os.Exit(max(code, failure))
}
