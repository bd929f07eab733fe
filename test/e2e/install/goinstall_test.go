package install

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

var compile = flag.Bool("compile", false, "let the test of go install compile and run the binary, which takes minutes")

// go install works on the module's zip, which has no links or ignored files, and it refuses a go.mod with a replace.
// Without -compile it does all that and finds every package and embedded file, but runs no compiler.
func TestGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	const module = "github.com/signpost-dev/signpost"
	sh, remote := newShell(t), t.TempDir()
	settings, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE", "GOFLAGS").Output()
	lab.Must(t, err)
	paths := strings.Split(string(settings), "\n")
	bin := t.TempDir()
	// The dependencies come from the module cache, and nothing from the network.
	sh.env = append(sh.env, "GOMODCACHE="+paths[0], "GOCACHE="+paths[1], "GOFLAGS="+paths[2], "GOPROXY=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0",
		"GOBIN="+bin, "REMOTE="+remote, "CHECKOUT="+lab.Path(t), "HOME="+t.TempDir())
	commit := strings.TrimSpace(sh.run(t, `cd "$CHECKOUT"; cp -a go.mod go.sum LICENSE .gitignore cmd deploy internal "$REMOTE"; cd "$REMOTE"
		git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm test; git rev-parse HEAD`))
	t.Cleanup(func() { // The module cache would keep a copy for every run.
		copies, _ := filepath.Glob(filepath.Join(paths[0], module+"@*-"+commit[:12]))
		downloads, _ := filepath.Glob(filepath.Join(paths[0], "cache", "download", module, "@v", "*-"+commit[:12]+".*"))
		for _, dir := range append(copies, downloads...) {
			_ = exec.Command("chmod", "-R", "u+w", dir).Run()
			_ = os.RemoveAll(dir)
		}
	})

	_, script, _ := strings.Cut(lab.ReadFile(t, lab.Path(t, "docs", "install.md")), "```sh\ngit config")
	script, _, _ = strings.Cut("git config"+script, "```")
	script = strings.NewReplacer("/srv/git/signpost", remote, "@latest", "@"+commit).Replace(script)
	if *compile {
		install := exec.Command("bash", "-ec", script)
		install.Dir, install.Env = sh.dir, sh.env
		if out, err := install.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		mustSay(t, sh.run(t, `"$GOBIN/signpost" version; "$GOBIN/signpost" manifests`), commit[:12], "name: dnsproviders.signpost.dev")
		return
	}
	plan := sh.run(t, "exec 2>&1\n"+strings.Replace(script, "go install", "go install -n", 1))
	if !strings.Contains(plan, "chart/files/crds/signpost.dev_dnsproviders.yaml") {
		t.Error("go install would not embed the CRDs")
	}
}
