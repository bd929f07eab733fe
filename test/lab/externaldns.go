package lab

// ExternalDNSFlags make this server the provider of external-dns, or of signpost in its place.
func (s *NameServer) ExternalDNSFlags() []string {
	flags := []string{
		"--provider=rfc2136", "--rfc2136-host=127.0.0.1", "--rfc2136-port=" + portOf(s.Addr), "--rfc2136-axfr",
		"--rfc2136-tsig-keyname=" + s.Key.Name, "--rfc2136-tsig-secret-alg=" + s.Key.Algorithm, "--rfc2136-tsig-secret=" + s.Key.Secret,
	}
	for _, zone := range s.Zones {
		flags = append(flags, "--rfc2136-zone="+zone, "--domain-filter="+zone)
	}
	return flags
}
