// Lists the address of every matrix of a product, for a vendor's library that takes only one
// stride between matrices. The three lists follow each other.

KERNEL list_addresses(GLOBAL u64 *lists, GLOBAL const u8 *a, GLOBAL const u8 *b, GLOBAL const u8 *c, AddressPlan plan) {
    begin_kernel();
    i64 number = (i64)block_id() * THREADS + thread_id(), outer = number / plan.batch, inner = number % plan.batch;
    if (number >= plan.matrices) return;
    lists[number] = (u64)(a + MATRIX_AT(plan.a, outer, inner) * plan.element_bytes);
    lists[plan.matrices + number] = (u64)(b + MATRIX_AT(plan.b, outer, inner) * plan.element_bytes);
    lists[2 * plan.matrices + number] = (u64)(c + MATRIX_AT(plan.c, outer, inner) * plan.element_bytes);
}
