/*
 * Functions whose meaning the kernel cannot see. A name that ends in '*' is a prefix. In one stack the
 * innermost frame that is known decides.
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
PLACE(PARKING, "gomp_barrier_wait*")
PLACE(PARKING, "gomp_simple_barrier_wait*")
PLACE(PARKING, "bioProcessBackgroundJobs")
PLACE(PARKING, "background_thread_*")
PLACE(PARKING, "ngx_thread_pool_cycle")
PLACE(PARKING, "_queue_SimpleQueue_get*")
PLACE(PARKING, "g_async_queue_pop*")
PLACE(PARKING, "g_async_queue_timeout_pop*")

/* These are locks, although the kernel sees a poll, a semaphore or a condition variable. */
PLACE(LOCK, "ProcSleep")
PLACE(LOCK, "LWLockAcquire*")
PLACE(LOCK, "LWLockWaitForVar")
PLACE(LOCK, "ObjectMonitor::enter*")
PLACE(LOCK, "ObjectMonitor::EnterI*")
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
