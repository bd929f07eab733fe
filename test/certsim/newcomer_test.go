package certsim

import (
	"fmt"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"
)

// Two years of random events seldom hit the instant between a new root and its
// spread, so this puts a new Certificate at each step of it, and judges it once it is written.
func TestANewcomerAtEachStepOfSpreadingARoot(t *testing.T) {
	for seed := 1; seed <= 24; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, uint64(seed))
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, seed)
				w.settle()
				if root := w.certificates[0]; root.Name == "root" {
					root.Spec.PrivateKey.RotationPolicy = "Always"
					w.ask(root)
				} else {
					w.replaceRootByHand()
				}
				for range seed % 6 {
					w.operator.step()
				}
				newcomer := w.add("newcomer", "root", false)
				for w.operator.wake(newcomer); !newcomer.ready; {
					if !w.operator.step() {
						time.Sleep(time.Second)
					}
					newcomer.ready = w.secrets[newcomer.Name] != nil
					w.checkTrust(time.Now())
				}
				w.settle()
			})
		})
	}
}
