//go:build planted

package sim

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

// Each fault is compiled into a copy of the simulation through an overlay, so the source stays as it is.
func TestSimulationCatchesPlantedFaults(t *testing.T) {
	for _, fault := range []struct{ name, file, right, wrong, caughtAs string }{
		{
			"an unreadable kind counts as empty", "internal/dns/engine/evidence.go",
			"case incomplete, !k.readable[by.Kind],", "case incomplete,", "still means",
		},
		{
			"an object with a typo counts as complete", "internal/publish/source/reader.go",
			"finished && !b.overLimit && b.hideNothing()", "finished && !b.overLimit", "still means",
		},
		{
			"a value that two objects want goes with the one that its mark names", "internal/dns/plan/removal.go",
			"v.mark.More && (", "false && (", "still means",
		},
		{
			"a prune is judged one deletion at a time", "internal/dns/guard/guard.go",
			"ends, cutOff := g.last.Add(g.gap())", "ends, cutOff := g.first.Add(g.gap())", "in a bulk mistake",
		},
		{
			"a restart forgets the holds", "internal/dns/engine/holds.go",
			"r.guard.Restore(stored)", "r.guard.Restore(nil)", "in a bulk mistake",
		},
		{
			"names that a rule refuses are judged by their number", "internal/dns/engine/evidence.go",
			"cause = plan.NotAllowed", "cause = plan.Unseen", "still means",
		},
		{
			"a record is written before its mark", "internal/dns/plan/marks.go",
			"{p.withMarks(p.Sets, p.interimMarks, replaced),", "{p.after,", "has no mark",
		},
		{
			"an unconditional write trusts the copy of the zone", "internal/dns/zone/read.go",
			"return w.rules.Zone.Conditional || w.config.DryRun ||", "return true ||", "not its own|a person's|has no mark",
		},
	} {
		t.Run(fault.name, func(t *testing.T) {
			dir, path := t.TempDir(), lab.Path(t, fault.file)
			source := lab.ReadFile(t, path)
			if !strings.Contains(source, fault.right) {
				t.Fatalf("%s no longer contains %q", fault.file, fault.right)
			}
			faulty := lab.WriteFile(t, dir, "faulty.go", strings.Replace(source, fault.right, fault.wrong, 1))
			overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: faulty}})
			lab.Must(t, err)

			out, _ := exec.Command("go", "test", "-count=1", "-vet=off", "-overlay", lab.WriteFile(t, dir, "overlay.json", string(overlay)), ".", "-seeds=2000").CombinedOutput()
			caught := regexp.MustCompile(`violated: .*(` + fault.caughtAs + `).*\s+repeat with -first=\d+`).Find(out)
			if caught == nil {
				t.Fatalf("the fault was not caught as %q:\n%s", fault.caughtAs, out[max(0, len(out)-2000):])
			}
			t.Logf("%s", caught)
		})
	}
}
