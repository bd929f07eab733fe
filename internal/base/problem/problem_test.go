package problem

import "testing"

func TestOnlyWhatDiffersBetweenAttemptsIsLeftOutOfACause(t *testing.T) {
	causes := [][]string{
		{
			"transfer: read tcp 127.0.0.1:40001->127.0.0.1:53: read: connection reset by peer; retrying",
			"transfer: write tcp [::1]:40002->[::1]:53: write: broken pipe; retrying",
			"transfer: read tcp 192.0.2.1:53: read: connection reset by peer; retrying",
			"transfer: EOF; retrying", "transfer: unexpected EOF; retrying",
		},
		{"dial tcp 192.0.2.1:443: i/o timeout", "dial tcp 192.0.2.2:443: i/o timeout"},
		{"dial tcp 192.0.2.1:443: connect: connection refused"},
		{"status 500 (request 0a1b2c3d-0000-4000-8000-0123456789ab)", "status 500 (request ffffffff-1111-4000-8000-0123456789ab)"},
		{"status 503 (request ffffffff-1111-4000-8000-0123456789ab)"},
		{"wait until 2026-05-04T09:30:00Z", "wait until 2026-05-04T09:31:07Z"},
		{"a1.example.com has A 192.0.2.1"}, {"a2.example.com has A 192.0.2.1"}, {"a1.example.com has A 192.0.2.2"},
	}
	for i, these := range causes {
		for k, those := range causes {
			for _, a := range these {
				for _, b := range those {
					if same := Cause(a) == Cause(b); same != (i == k) {
						t.Errorf("%q and %q are one cause: %t", a, b, same)
					}
				}
			}
		}
	}
}
