/**
 * Times the installed command beside its peers. A new workload is one entry in {@code Workloads}.
 */
package sandboxgc.it.bench;
