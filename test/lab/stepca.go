package lab

import (
	"encoding/json"
	"net"
	"path/filepath"
)

// StepCA is a running step-ca, an ACME server that shares no code with Pebble. It issues for 24 hours.
type StepCA struct {
	*Process
	Directory string
	// Root is the PEM that its certificates, and its own HTTPS, lead to.
	Root string
}

// StartStepCA starts a CA that looks names up at nameServer (HOST:PORT).
func StartStepCA(t T, nameServer string) *StepCA {
	t.Helper()
	dir, address := t.TempDir(), FreeAddr(t)
	in := func(name string) string { return filepath.Join(dir, name) }
	makeCA := func(name string, signer ...string) {
		Output(t, Command{Name: "openssl", Args: append([]string{
			"req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "30", "-subj", "/CN=step " + name,
			"-addext", "keyUsage=critical,keyCertSign,cRLSign", "-keyout", in(name + ".key"), "-out", in(name + ".crt"),
		}, signer...)})
	}
	makeCA("root")
	makeCA("intermediate", "-CA", in("root.crt"), "-CAkey", in("root.key"))
	host, _, _ := net.SplitHostPort(address)
	config, err := json.Marshal(map[string]any{
		"root": in("root.crt"), "crt": in("intermediate.crt"), "key": in("intermediate.key"), "address": address, "dnsNames": []string{host},
		"db":        map[string]string{"type": "bbolt", "dataSource": in("db")},
		"authority": map[string]any{"provisioners": []map[string]string{{"type": "ACME", "name": "acme"}}},
	})
	Must(t, err)
	ca := &StepCA{Directory: "https://" + address + "/acme/acme/directory", Root: ReadFile(t, in("root.crt"))}
	ca.Process = Start(t, Command{Name: "step-ca", Args: []string{"--resolver", nameServer, WriteFile(t, dir, "ca.json", string(config))}})
	ca.AwaitLog(t, "Serving HTTPS")
	return ca
}
