package sources_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestFilesPublishWhatAClusterWould(t *testing.T) {
	t.Parallel()
	bind, dir := lab.BIND(t, zone), t.TempDir()
	bind.Add(t, spf)
	lab.WriteFile(t, dir, "kinds.yaml", everyKind(t))
	lab.SignpostEnv(t, bind.Env(), slices.Concat([]string{"run", "-f", dir, "--owner=nas", "--sources=all", "--allow=*=*"}, bind.Flags())...)
	awaitZone(t, bind, everyRecord...)
}

func TestABrokenFileKeepsItsNamesEvenAfterARestart(t *testing.T) {
	t.Parallel()
	s, dir := &site{t: t, bind: lab.BIND(t, zone)}, t.TempDir()
	lab.WriteFile(t, dir, "a.yaml", fixed("a", "192.0.2.1"))
	operator := lab.SignpostEnv(t, s.bind.Env(), append([]string{"run", "-f", dir, "--owner=nas"}, s.bind.Flags()...)...)
	s.await("a", "192.0.2.1")

	lab.WriteFile(t, dir, "a.yaml", fixed("a", "192.0.2.1")[:60])
	operator.AwaitLog(t, "half-written")
	operator.Restart(t)
	lab.WriteFile(t, dir, "new/b.yaml", fixed("b", "192.0.2.2"))
	s.await("b", "192.0.2.2")
	s.holds("a", "192.0.2.1")

	lab.WriteFile(t, dir, "a.yaml", fixed("c", "192.0.2.3"))
	s.await("c", "192.0.2.3")
	operator.AwaitLog(t, "--approve-deletions") // this process never saw the object that went
	s.holds("a", "192.0.2.1")
}

func TestFilesNeedAnOwnerAndMustExist(t *testing.T) {
	t.Parallel()
	file := lab.WriteFile(t, t.TempDir(), "a.yaml", fixed("a", "192.0.2.1"))
	for want, args := range map[string][]string{"--owner": {"-f", file}, "no such file": {"-f", file + ".missing", "--owner=nas"}} {
		if r := lab.Exec(t, lab.SignpostCommand(t, nil, append([]string{"run", "--http-address="}, args...)...)); r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%q: exit code %d and %q, want %q", args, r.Code, r.Stderr, want)
		}
	}
}
