package lab

import "net"

// Traefik starts the ingress controller for one namespace, on ports 80 and 443 of a loopback
// address, so its package must be Isolated. It puts that address in the status of Ingresses.
func Traefik(t T, kubeconfig, namespace, address string, flags ...string) *Process {
	t.Helper()
	p := Start(t, Command{Name: "traefik", Env: []string{"KUBECONFIG=" + kubeconfig}, Args: append([]string{
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--providers.providersthrottleduration=20ms",
		"--entrypoints.web.address=" + address + ":80",
		"--entrypoints.websecure.address=" + address + ":443", "--entrypoints.websecure.http.tls=true",
		"--providers.kubernetesingress.namespaces=" + namespace, "--providers.kubernetesingress.ingressendpoint.ip=" + address,
	}, flags...)})
	p.Await(t, func() error {
		conn, err := net.Dial("tcp", address+":80")
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	return p
}
