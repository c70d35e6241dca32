# Dates and times in ISO 8601.

cdef enum:
    MOMENT_ROOM = 32


cdef inline uint8_t* put_date(uint8_t* at, int64_t day) noexcept:
    cdef Date date = date_of(day)
    at = put_byte(put_digits(at, date.year, 4), c'-')
    return put_digits(put_byte(put_digits(at, date.month, 2), c'-'), date.day, 2)


cdef inline uint8_t* put_time(uint8_t* at, uint64_t ticks, uint64_t per_second) noexcept:
    cdef uint32_t second = ticks // per_second
    at = put_byte(put_digits(at, second // 3600, 2), c':')
    at = put_byte(put_digits(at, second // 60 % 60, 2), c':')
    at = put_byte(put_digits(at, second % 60, 2), c'.')
    return put_digits(at, ticks % per_second * 1_000_000 // per_second, 6)


cdef bint write_date(Output* out, int64_t day) noexcept:
    if not (FIRST_DAY <= day <= LAST_DAY and reserve(out, MOMENT_ROOM)):
        return False
    out.at = put_byte(put_date(put_byte(out.at, c'"'), day), c'"')
    return True


cdef bint write_time(Output* out, int64_t ticks, int64_t per_second) noexcept:
    if not (is_time_of_day(ticks, per_second) and reserve(out, MOMENT_ROOM)):
        return False
    out.at = put_byte(put_time(put_byte(out.at, c'"'), ticks, per_second), c'"')
    return True


cdef bint write_moment(Output* out, int64_t ticks, int64_t per_second, bint utc) noexcept:
    cdef int64_t per_day = SECONDS_PER_DAY * per_second, day = floor_divide(ticks, per_day)
    if not (FIRST_DAY <= day <= LAST_DAY and reserve(out, MOMENT_ROOM)):
        return False
    cdef uint8_t* at = put_byte(put_date(put_byte(out.at, c'"'), day), c'T')
    # Unsigned, because the midnight before the earliest nanosecond does not fit in 64 bits.
    at = put_time(at, <uint64_t>ticks - <uint64_t>day * <uint64_t>per_day, per_second)
    out.at = put_byte(put_byte(at, c'Z') if utc else at, c'"')
    return True
