package lab

import (
	"encoding/json"
	"fmt"
	"strings"
)

// It must never call out: no recursion, no trust anchor to refresh, no NOTIFY.
const bindConfig = `
options {
	directory %q;
	pid-file none;
	session-keyfile none;
	listen-on port %s { 127.0.0.1; ` + PodAddress + `; };
	listen-on port %s tls ephemeral { 127.0.0.1; };
	listen-on-v6 { none; };
	recursion no;
	dnssec-validation no;
	notify no;
	max-cache-size 2m;
};
controls { };
statistics-channels { inet 127.0.0.1 port %d allow { 127.0.0.1; }; };
logging {
	channel plain { stderr; severity notice; print-time yes; };
	category default { plain; };
};
`

// BIND starts named as the primary of the zones.
func BIND(t T, zones ...string) *NameServer {
	t.Helper()
	s := newNameServer(t, zones)
	s.TLSAddr = FreeAddr(t)
	statistics := FreePort(t)
	s.configure = func(t T, keys []Key) string {
		config := fmt.Appendf(nil, bindConfig, s.dir, portOf(s.Addr), portOf(s.TLSAddr), statistics)
		var grants, transfers string
		for _, key := range keys {
			config = fmt.Appendf(config, "key %q { algorithm %s; secret %q; };\n", key.Name, key.Algorithm, key.Secret)
			if key == s.ChallengeKey {
				grants += fmt.Sprintf("grant %s zonesub TXT; ", key.Name)
				continue
			}
			grants += fmt.Sprintf("grant %s zonesub ANY; ", key.Name)
			transfers += fmt.Sprintf("key %s; ", key.Name)
		}
		for _, zone := range zones {
			config = fmt.Appendf(config, "zone %q { type primary; file %q; update-policy { %s}; allow-transfer { %s}; };\n",
				zone, zone+".zone", grants, transfers)
		}
		return WriteFile(t, s.dir, "named.conf", string(config))
	}
	s.count = func(t T) (updates, transfers int) {
		var counters struct{ Opcodes, Qtypes map[string]int }
		s.Await(t, func() error {
			body, err := Get("http://" + loopback(statistics) + "/json/v1/server")
			if err != nil {
				return err
			}
			return json.Unmarshal([]byte(body), &counters)
		})
		return counters.Opcodes["UPDATE"], counters.Qtypes["AXFR"]
	}
	s.Process = Start(t, Command{Name: "named", Args: []string{"-f", "-4", "-c", s.configure(t, s.keys())}})
	s.awaitZones(t)
	return s
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }
