package lab

import (
	"fmt"
	"strings"
)

// The time-out for one TCP message is lifted, because a loaded machine can miss the default of 500 ms.
const knotConfig = `
server:
  rundir: %[1]q
  listen: 127.0.0.1@%[2]s
  udp-workers: 1
  tcp-workers: 2
  background-workers: 1
  tcp-io-timeout: 0
control:
  listen: knot.sock
log:
  - target: stderr
    any: info
database:
  storage: %[1]q
  journal-db-max-size: 256M
`

// Knot starts knotd as the primary of the zones.
func Knot(t T, zones ...string) *NameServer {
	t.Helper()
	s := newNameServer(t, zones)
	s.configure = func(t T, keys []Key) string {
		config := fmt.Appendf(nil, knotConfig+"key:\n", s.dir, portOf(s.Addr))
		var acls string
		var names []string
		for _, key := range keys {
			config = fmt.Appendf(config, "  - id: %s\n    algorithm: %s\n    secret: %s\n", key.Name, key.Algorithm, key.Secret)
			rights := "action: [update, transfer]"
			if key == s.ChallengeKey {
				rights = "action: update\n    update-type: TXT"
			}
			acls += fmt.Sprintf("  - id: %[1]s\n    key: %[1]s\n    %s\n", key.Name, rights)
			names = append(names, key.Name)
		}
		config = fmt.Appendf(config, "acl:\n%szone:\n", acls)
		for _, zone := range zones {
			config = fmt.Appendf(config, "  - domain: %s\n    storage: %q\n    zonefile-sync: -1\n    acl: [%s]\n", zone, s.dir, strings.Join(names, ", "))
		}
		return WriteFile(t, s.dir, "knot.conf", string(config))
	}
	s.count = func(T) (updates, transfers int) {
		for line := range strings.Lines(s.Logs()) {
			switch {
			case strings.Contains(line, "DDNS, processing"):
				updates++
			case strings.Contains(line, "AXFR, outgoing") && strings.Contains(line, "started"):
				transfers++
			}
		}
		return updates, transfers
	}
	s.Process = Start(t, Command{Name: "knotd", Args: []string{"-c", s.configure(t, s.keys())}})
	s.awaitZones(t)
	return s
}
