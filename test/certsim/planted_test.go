//go:build planted

package certsim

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
		{"a new root signs before it is spread", "internal/cert/trust/signed.go", "m.takesRoots && !trusts {", "false && !trusts {", "does not verify against"},
		{"an old root is dropped while it is in use", "internal/cert/trust/trust.go", "return last.Add(x.delay)", "return now", "does not verify against"},
		{"a leaf outlives its CA", "internal/cert/pki/sign.go", "if template.NotAfter.After(ca.Until) {", "if false {", "outlives"},
		{"a restart forgets the certificates of the week", "internal/cert/order/limits.go", "		recall(id, at)\n", "		_, _ = id, at\n", "limit on"},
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

			out, _ := exec.Command("go", "test", "-count=1", "-vet=off", "-failfast", "-overlay", lab.WriteFile(t, dir, "overlay.json", string(overlay)), ".", "-seeds=100").CombinedOutput()
			caught := regexp.MustCompile(`violated: .*` + fault.caughtAs + `.*`).Find(out)
			if caught == nil {
				t.Fatalf("the fault was not caught as %q:\n%s", fault.caughtAs, out[max(0, len(out)-2000):])
			}
			t.Logf("%s", caught)
		})
	}
}
