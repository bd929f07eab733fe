package install

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

// shell runs commands as a user would paste them, in a folder that has the chart at deploy/chart.
type shell struct {
	dir, bin string
	env      []string
}

func newShell(t *testing.T, env ...string) *shell {
	s := &shell{dir: t.TempDir(), bin: t.TempDir()}
	s.env = append(lab.SignpostCommand(t, env).Env, "PATH="+s.bin+":"+os.Getenv("PATH"))
	lab.Must(t, os.CopyFS(filepath.Join(s.dir, "deploy", "chart"), os.DirFS(lab.Path(t, "deploy", "chart"))))
	s.program(t, "signpost", `exec `+lab.Binary(t)+` "$@"`)
	return s
}

func (s *shell) program(t *testing.T, name, script string) {
	lab.Must(t, os.WriteFile(filepath.Join(s.bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

// shell adds labValues to each install. It has no replicas, so that --wait needs no kubelet: r.start runs the pod.
func (r *release) shell(t *testing.T, labValues string, env ...string) *shell {
	r.StartControllerManager(t, "deployment", "replicaset")
	s := newShell(t, append(env, "KUBECONFIG="+r.AdminKubeconfig, "KUBECACHEDIR="+t.TempDir())...)
	values := lab.WriteFile(t, t.TempDir(), "lab.yaml", "replicas: 0\n"+labValues)
	s.program(t, "helm", fmt.Sprintf(`[ "$1" = upgrade ] && set -- "$@" --values=%s; exec %s "$@"`, values, lab.Tool(t, "helm")))
	s.program(t, "kubectl", `exec `+lab.Tool(t, "kubectl")+` "$@"`)
	return s
}

func (s *shell) command(script string) lab.Command {
	return lab.Command{Name: "bash", Args: []string{"-e", "-o", "pipefail", "-c", script}, Dir: s.dir, Env: s.env}
}

func (s *shell) run(t *testing.T, script string) string {
	t.Helper()
	return lab.Output(t, s.command(script))
}
