package lab

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Binary returns the path of the signpost binary: the one that LAB_SIGNPOST names, or else one built on first use.
func Binary(t T) string {
	t.Helper()
	if path := os.Getenv("LAB_SIGNPOST"); path != "" {
		return path
	}
	return build(t)
}

var build = Shared(func(t T) string {
	// Go skips the link when the output is current, so work on a hard link to the last build and then replace that.
	last := Path(t, ".cache", "lab", "signpost")
	Must(t, os.MkdirAll(filepath.Dir(last), 0o755))
	dir, err := os.MkdirTemp(filepath.Dir(last), "build-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "signpost")
	_ = os.Link(last, path)
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "./cmd/signpost")
	cmd.Dir = Path(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building signpost: %v\n%s", err, out)
	}
	if os.Link(path, path+".new") == nil {
		_ = os.Rename(path+".new", last)
	}
	return path
})

// Operator is a running signpost.
type Operator struct {
	*Process
	URL string // of its HTTP address
}

// Signpost starts the binary with a command that keeps running (run, external-dns, hooks, follow) and returns at once.
// Its HTTP address is on loopback, and it has no address source unless args name one.
func Signpost(t T, args ...string) *Operator {
	t.Helper()
	return SignpostEnv(t, nil, args...)
}

// SignpostEnv is Signpost with variables (KEY=value).
func SignpostEnv(t T, env []string, args ...string) *Operator {
	t.Helper()
	flag := "--http-address"
	if len(args) > 0 && args[0] == "external-dns" {
		flag = "--metrics-address"
	}
	address, given := flagValue(args, flag)
	if !given {
		address = FreeAddr(t)
		args = append(slices.Clone(args), flag+"="+address)
	}
	return &Operator{Process: Start(t, SignpostCommand(t, env, args...)), URL: "http://" + address}
}

// SignpostCommand describes a run of the binary that cannot reach its default outside services.
// Give it to Exec or Output for commands that end by themselves.
func SignpostCommand(t T, env []string, args ...string) Command {
	t.Helper()
	// Go bypasses the proxy for loopback, so only calls to the outside go to this closed port.
	guards := []string{"AWS_EC2_METADATA_DISABLED=true", "GORACE=halt_on_error=1", "HTTPS_PROXY=http://" + FreeAddr(t)}
	if _, given := flagValue(args, "--public-ip-source"); !given {
		guards = append(guards, "SIGNPOST_PUBLIC_IP_SOURCE=none")
	}
	return Command{Name: Binary(t), Args: args, Env: append(guards, env...)}
}

func flagValue(args []string, flag string) (string, bool) {
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			return value, true
		}
		if arg == flag && i+1 < len(args) {
			return args[i+1], true
		}
	}
	return "", false
}

var httpClient = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{}}

// Get returns the body at a URL; a status other than 200 is an error.
func Get(url string) (string, error) {
	resp, err := httpClient.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, resp.Status, body)
	}
	return string(body), err
}

// Get waits until a path on the HTTP address answers 200, and returns the body.
func (o *Operator) Get(t T, path string) (body string) {
	t.Helper()
	o.Await(t, func() (err error) {
		body, err = Get(o.URL + path)
		return err
	})
	return body
}

// AwaitReady waits for /readyz and returns o.
func (o *Operator) AwaitReady(t T) *Operator {
	t.Helper()
	o.Get(t, "/readyz")
	return o
}

// Metric returns the sum of a metric's series that have all the labels, each written as `key="value"`.
// A metric with no such series is 0.
func (o *Operator) Metric(t T, name string, labels ...string) (sum float64) {
	t.Helper()
	for line := range strings.Lines(o.Get(t, "/metrics")) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		if slices.ContainsFunc(labels, func(l string) bool { return !strings.Contains(line, "{"+l) && !strings.Contains(line, ","+l) }) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		Must(t, err)
		sum += value
	}
	return sum
}
