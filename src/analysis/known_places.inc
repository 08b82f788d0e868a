/*
 * Functions whose meaning the kernel cannot see. A name that ends in '*' is a prefix. In one stack the
 * innermost frame that is known decides. One that begins with '<' counts only where it calls a condition's wait.
 */

/* Runtimes park threads here when they have no work. */
PLACE(PARKING, "runtime.stopm")
PLACE(PARKING, "runtime.mPark")
PLACE(PARKING, "runtime.sysmon")
PLACE(PARKING, "runtime.notetsleepg")
PLACE(PARKING, "runtime.templateThread")
PLACE(PARKING, "std::thread::park*")
PLACE(PARKING, "tokio::runtime::park*")
PLACE(PARKING, "rayon_core::sleep*")
PLACE(PARKING, "node::TaskQueue*")
PLACE(PARKING, "node::(anonymous namespace)::PlatformWorkerThread*")
PLACE(PARKING, "uv_cond_wait")
PLACE(PARKING, "uv_sem_wait")
PLACE(PARKING, "CompileQueue::get*")
PLACE(PARKING, "VMThread::wait_for_operation*")
PLACE(PARKING, "WatcherThread::sleep*")
PLACE(PARKING, "ServiceThread::service_thread_entry*")
PLACE(PARKING, "GangWorker::*")
PLACE(PARKING, "WorkerThread::run*")
PLACE(PARKING, "JVM_WaitForReferencePendingList")
PLACE(PARKING, "ConcurrentGCThread::run")
PLACE(PARKING, "MonitorDeflationThread::*")
PLACE(PARKING, "NMethodSweeper::sweeper_loop")
PLACE(PARKING, "NotificationThread::notification_thread_entry")
PLACE(PARKING, "os::signal_wait")
PLACE(PARKING, "Threads::destroy_vm")
PLACE(PARKING, "java.lang.ref.ReferenceQueue.remove")
PLACE(PARKING, "java.util.concurrent.ThreadPoolExecutor.getTask")
PLACE(PARKING, "java.util.concurrent.ForkJoinPool.awaitWork")
PLACE(PARKING, "org.apache.tomcat.util.threads.ThreadPoolExecutor.getTask")
PLACE(PARKING, "gomp_barrier_wait*")
PLACE(PARKING, "gomp_simple_barrier_wait*")
PLACE(PARKING, "bioProcessBackgroundJobs")
PLACE(PARKING, "background_thread_*")
PLACE(PARKING, "ngx_thread_pool_cycle")
PLACE(PARKING, "ap_queue_pop_something")
PLACE(PARKING, "tpool::thread_pool_generic::get_task")
PLACE(PARKING, "_queue_SimpleQueue_get*")
PLACE(PARKING, "g_async_queue_pop*")
PLACE(PARKING, "g_async_queue_timeout_pop*")

/* Spare threads park here. Another is made when there is none, so they are no pool that can be full. */
PLACE(SPARE, "Thread_cache::park")
PLACE(SPARE, "<do_handle_one_connection")

/* These are locks, although the kernel sees a poll, a semaphore or a condition variable. */
PLACE(LOCK, "ProcSleep")
PLACE(LOCK, "LWLockAcquire*")
PLACE(LOCK, "LWLockWaitForVar")
PLACE(LOCK, "ObjectMonitor::enter*")
PLACE(LOCK, "ObjectMonitor::EnterI*")
PLACE(LOCK, "ObjectMonitor::ReenterI*")
PLACE(LOCK, "java.util.concurrent.locks.ReentrantLock.*")
PLACE(LOCK, "java.util.concurrent.locks.ReentrantReadWriteLock$*")
PLACE(LOCK, "java.util.concurrent.locks.StampedLock.*")
PLACE(LOCK, "lock_wait")
PLACE(LOCK, "lock_wait_suspend_thread*")
PLACE(LOCK, "MDL_wait::timed_wait*")
PLACE(LOCK, "runtime.lock2")
PLACE(LOCK, "parking_lot::raw_mutex*")
PLACE(LOCK, "parking_lot::raw_rwlock*")

/* CPython's global lock. The capture adds the first frame, which a stripped interpreter needs. */
PLACE(GIL, "[GIL]")
PLACE(GIL, "take_gil*")
PLACE(GIL, "PyEval_RestoreThread")
PLACE(GIL, "PyEval_AcquireThread")

/* A JVM's thread waits here while all of them are stopped. */
PLACE(SAFEPOINT, "SafepointSynchronize::block")

/* It waits here for the VM thread, or for the heap's lock. That is a pause if a collection runs meanwhile. */
PLACE(MAY_COLLECT, "VMThread::wait_until_executed")
PLACE(MAY_COLLECT, "VM_GC_Operation::doit_prologue")
PLACE(MAY_COLLECT, "G1CollectedHeap::attempt_allocation_*")
PLACE(MAY_COLLECT, "GenCollectedHeap::mem_allocate*")
PLACE(MAY_COLLECT, "ParallelScavengeHeap::mem_allocate")

/* The VM thread collects garbage here. */
PLACE(COLLECTING, "VM_G1CollectForAllocation::doit")
PLACE(COLLECTING, "VM_G1CollectFull::doit")
PLACE(COLLECTING, "VM_G1PauseConcurrent::doit")
PLACE(COLLECTING, "VM_G1TryInitiateConcMark::doit")
PLACE(COLLECTING, "VM_GenCollectForAllocation::doit")
PLACE(COLLECTING, "VM_GenCollectFull::doit")
PLACE(COLLECTING, "VM_ParallelGCFailedAllocation::doit")
PLACE(COLLECTING, "VM_ParallelGCSystemGC::doit")
PLACE(COLLECTING, "VM_CollectForMetadataAllocation::doit")

/* A sleep here is a retry after a failure, and not a timer of the thread's own choice. */
PLACE(BACK_OFF, "sqliteDefaultBusyCallback")
PLACE(BACK_OFF, "sqlite3InvokeBusyHandler")
PLACE(BACK_OFF, "sqlite3_step")
PLACE(BACK_OFF, "perform_spin_delay")

/* A thread that runs here waits for another. */
PLACE(SPINNING, "pthread_spin_lock")
PLACE(SPINNING, "s_lock")
PLACE(SPINNING, "SpinPause")
PLACE(SPINNING, "ObjectMonitor::TrySpin*")
PLACE(SPINNING, "runtime.procyield*")
PLACE(SPINNING, "ut_delay*")
PLACE(SPINNING, "native_queued_spin_lock_slowpath")
PLACE(SPINNING, "queued_spin_lock_slowpath")
PLACE(SPINNING, "__pv_queued_spin_lock_slowpath")
PLACE(SPINNING, "osq_lock")
PLACE(SPINNING, "mutex_spin_on_owner")
PLACE(SPINNING, "rwsem_spin_on_owner")
