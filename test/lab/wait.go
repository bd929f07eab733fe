package lab

import "time"

// Patience is how long the lab waits for anything. It is generous because a loaded machine must not fail a test.
const Patience = 90 * time.Second

// Eventually calls check until it returns nil, and fails t with the last error once Patience has run out.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}
