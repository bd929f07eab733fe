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
			"an unreadable kind counts as empty", "internal/dns/engine/table.go",
			"if !e.readable[by.Kind] ||", "if false ||", "from resolving while it is wanted",
		},
		{
			"a record is written before its mark", "internal/dns/plan/finish.go",
			"{p.rewrite(p.Sets, replaced), p.rewrite(p.after, replaced), final}", "{p.after, final}", "has no mark",
		},
		{
			"an unconditional write trusts the copy of the zone", "internal/dns/zone/read.go",
			"return w.rules.Zone.Conditional || w.DryRun ||", "return true ||", "not its own|a person's|has no mark",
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

			out, _ := exec.Command("go", "test", "-count=1", "-vet=off", "-overlay", lab.WriteFile(t, dir, "overlay.json", string(overlay)), ".").CombinedOutput()
			caught := regexp.MustCompile(`violated: .*(` + fault.caughtAs + `).*\s+repeat with -first=\d+`).Find(out)
			if caught == nil {
				t.Fatalf("the fault was not caught as %q:\n%s", fault.caughtAs, out[max(0, len(out)-2000):])
			}
			t.Logf("%s", caught)
		})
	}
}
